"""The Geometric Context Transformer (LingBot-Map, arXiv 2604.14141): pose and depth from one camera."""
