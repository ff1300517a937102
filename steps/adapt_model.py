#!/usr/bin/env python3
from svkit.cli import launch_program

if __name__ == "__main__":
    launch_program(__file__)
