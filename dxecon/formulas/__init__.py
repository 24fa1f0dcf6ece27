"""The language of formulas: its syntax, and what each operation means in numpy, Excel and R."""
