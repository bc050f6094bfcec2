"""The one exception that users are meant to see."""


class InputError(ValueError):
    """A mistake in a file, formula or option. The message names the place and the remedy."""
