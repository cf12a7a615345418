"""The admin's pages. Identity decides what a person may see and do; these only show it."""
