"""The base of all that a model file stores."""

import msgspec


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Its fields are checked against their types when a file is read."""
