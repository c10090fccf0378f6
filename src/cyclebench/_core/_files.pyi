def copy_files(source: int, destination: int, names: bytes, mode: int, /) -> None:
    """Copy files from one open folder to another, as new files of that mode. A zero byte separates their names.

    A file that the source lacks is left out.
    """
