"""Host an agent over A2A, and call one."""
