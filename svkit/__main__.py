"""python -m svkit"""

from svkit.cli import main

if __name__ == "__main__":
    main()
