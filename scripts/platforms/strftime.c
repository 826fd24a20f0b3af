// A libstdc++ that was compiled for glibc calls this function by a name that musl does not have.

#include <time.h>

size_t __strftime_l(char *text, size_t size, const char *format, const struct tm *time, locale_t locale) {
  return strftime_l(text, size, format, time, locale);
}
