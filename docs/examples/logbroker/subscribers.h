/* The demo's cast: subscribers with different habits, on a thread each. */
#ifndef LOGBROKER_SUBSCRIBERS_H
#define LOGBROKER_SUBSCRIBERS_H

#include "broker.h"

/* All have joined, at the start of the log, when this returns. */
void subscribers_start(log_broker *broker);

/* Waits until each has read to the end of the sealed log, and has left. */
void subscribers_finish(void);

/* Prints a line on each. */
void subscribers_report(void);

#endif
