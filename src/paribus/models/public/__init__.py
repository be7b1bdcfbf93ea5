"""The models that users make with `pb.declare` and `pb.combine`, and their base class."""
