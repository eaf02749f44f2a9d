/*
 * Starts AddressSanitizer before any other library's constructor runs.
 *
 * Left to start itself, from the first malloc, a preloaded runtime deadlocks
 * when that call comes from inside the C library's locale code.  This file is
 * linked with "-z initfirst" and preloaded beside the runtime.
 */
extern void __asan_init(void);

__attribute__((constructor)) static void
start_sanitizer(void)
{
	__asan_init();
}
