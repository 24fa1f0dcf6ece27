"""`share_in`, `entering`, `years_in` and `count_of`, as values of the graph.

`reading` declares each call that a formula makes. `subjects` gives its node, which rests on how
people move and on nothing that they cost or gain.
"""
