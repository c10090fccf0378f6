"""Nothing imports this until a mutation does."""

from specimen import registry

registry.STATE["turns"] = 50
