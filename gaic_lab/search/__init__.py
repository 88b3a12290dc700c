"""The coordinator: it proposes recipes, plans their jobs, runs them on workers and scores the results."""
