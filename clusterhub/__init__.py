"""ClusterHub: is this GPU cluster fit for a long run?"""

__version__ = "0.1.0"
