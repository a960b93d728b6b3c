"""What every layer needs: threads, the cost model, random numbers, errors and progress."""
