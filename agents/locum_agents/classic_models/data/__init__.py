"""The company database: its tables, a generator, and an import of CSV files."""
