"""All that a guarantee rests on, and the one verdict. It is handed a search, and takes only choices from it."""
