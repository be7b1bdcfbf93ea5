from paribus.models.opaque import present_levels as present_levels
