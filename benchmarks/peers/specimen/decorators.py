import functools

from specimen.work import spin


def repeated(times):
    def decorate(function):
        @functools.wraps(function)
        def wrapper():
            for _ in range(times):
                function()

        return wrapper

    return decorate


def optional(function):
    return function


@repeated(2)
def twice():
    spin(1)


def bare():
    spin(2)


@functools.cache
def remembered():
    spin(3)


@optional
def untouched():
    spin(4)
