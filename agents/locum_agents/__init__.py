"""The assistant, and the demo estate's specialists."""
