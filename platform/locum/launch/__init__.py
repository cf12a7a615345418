"""Start an estate's services on this machine, in one process or in one each."""
