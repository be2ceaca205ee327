/* The macros that frame every public header. They are not for programs to use. */
#ifndef LOWMARK_EXPORT_H
#define LOWMARK_EXPORT_H

/* clang-format off */
#ifdef __cplusplus
#define LMK_BEGIN_DECLS extern "C" {
#define LMK_END_DECLS }
#else
#define LMK_BEGIN_DECLS
#define LMK_END_DECLS
#endif
/* clang-format on */

#define LMK_API __attribute__((visibility("default")))

#endif
