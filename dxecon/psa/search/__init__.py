"""The search for the best pathway and operating points, by backward induction."""
