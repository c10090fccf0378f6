def spin(turns):
    for _ in range(turns):
        pass


def walk(items):
    for _ in items:
        pass
