"""`python -m thoughtline`."""

from thoughtline.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
