"""The Gymnasium spaces that rljob supports: as trees, as JSON, and as batches of values.

Only the names in `__all__` are public. The rest of the library uses the others.
"""

from rljob.spaces.batches import (
    Checker as Checker,
    conform as conform,
    finite_test as finite_test,
    is_finite as is_finite,
    stack,
    stacker as stacker,
    unstack,
    zeros as zeros,
)
from rljob.spaces.entities import Entities as Entities
from rljob.spaces.serialization import (
    UNDECLARED_TEXT_LENGTH as UNDECLARED_TEXT_LENGTH,
    canonical as canonical,
    from_json,
    to_json,
)
from rljob.spaces.trees import (
    Tokens as Tokens,
    Tree as Tree,
    as_tree as as_tree,
    choices as choices,
    entities_at as entities_at,
    from_tree as from_tree,
    image_axes as image_axes,
    is_image as is_image,
    is_pixels as is_pixels,
    is_table as is_table,
    map_parts as map_parts,
    mask_size as mask_size,
    named_parts as named_parts,
    parts as parts,
)

__all__ = ["from_json", "stack", "to_json", "unstack"]
