"""ClusterHub: is this GPU cluster fit for a long run?"""
