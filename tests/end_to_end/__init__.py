"""A real hub, real OpenSSH hosts in namespaces, and real launches, driven as users drive them."""
