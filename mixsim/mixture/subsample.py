def screening_rows(p):
    return 10**9


def subsample():
    pass
