"""What the case panel shows and offers. A client only draws it."""
