/*
 * ThreadSanitizer cannot see Concurrency Kit's assembly. These tell it the ordering that a ck
 * call really gives; they hide no access from it.
 */
#ifndef LOWMARK_BASE_SANITIZER_H
#define LOWMARK_BASE_SANITIZER_H

#if defined(__SANITIZE_THREAD__)
#define LMK_THREAD_SANITIZER 1
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define LMK_THREAD_SANITIZER 1
#endif
#endif

#ifdef LMK_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#define SANITIZER_RELEASE(address) __tsan_release(address)
#define SANITIZER_ACQUIRE(address) __tsan_acquire(address)
#else
#define SANITIZER_RELEASE(address) ((void)(address))
#define SANITIZER_ACQUIRE(address) ((void)(address))
#endif

#endif
