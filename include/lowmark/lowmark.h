/* Everything in the core library. */
#ifndef LOWMARK_LOWMARK_H
#define LOWMARK_LOWMARK_H

#include <lowmark/allocator.h>
#include <lowmark/conformance.h>
#include <lowmark/log.h>
#include <lowmark/memory.h>
#include <lowmark/optimistic.h>
#include <lowmark/position.h>
#include <lowmark/set.h>
#include <lowmark/status.h>
#include <lowmark/store.h>
#include <lowmark/version.h>

#endif
