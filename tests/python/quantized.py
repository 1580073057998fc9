import io

import ndwire


def codes_of(src, name=""):
    """Of a message or a path."""
    with ndwire.open(io.BytesIO(src) if isinstance(src, bytes) else src) as file:
        return file[name].codes()
