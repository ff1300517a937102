#!/usr/bin/env python3
from svkit.cli import launch

if __name__ == "__main__":
    launch(__file__)
