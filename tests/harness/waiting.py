import time


def eventually(check, seconds=60):
    """Poll until `check` returns something true, for what happens in another process."""
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, f"still not so after {seconds} seconds"
        time.sleep(0.05)
    return found
