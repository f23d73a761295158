import sys

if __name__ == "__main__":
    if not sys.flags.safe_path:
        del sys.path[0]  # the current folder, which may be somebody else's run

    from hoplab.cli import main

    main()
