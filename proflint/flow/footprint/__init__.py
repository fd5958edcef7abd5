"""Where a profiler can go, without regard to order; summaries of functions; and the slice that is worth running."""
