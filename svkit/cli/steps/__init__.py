"""The programs in steps/: each module has one function, named after the program."""
