"""``python -m pyintout``."""

from pyintout.cli import main

if __name__ == "__main__":
    main()
