"""Host an agent over A2A, and call one."""

import os

# The SDK's built-in tracing is deprecated, and adds a third to each call. It reads this when it is imported.
os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")
