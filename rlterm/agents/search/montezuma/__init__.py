"""`neural-pomcp` on Montezuma's Revenge."""
