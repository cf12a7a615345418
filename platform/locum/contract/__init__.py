"""The types that cross a service boundary. No I/O lives here."""
