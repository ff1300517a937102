"""The programs in utils/: each module has one function, named after the program."""
