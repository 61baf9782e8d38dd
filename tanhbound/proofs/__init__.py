"""All that a guarantee rests on, and the one verdict. It imports no search: it is handed one, and takes only choices."""
