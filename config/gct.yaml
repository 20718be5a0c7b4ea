# The network reads the first camera. It knows no scale by itself, so nothing is published until it has one: add a
# second camera that sees the same things, or set prior_topic. allow_unscaled publishes in the network's own units.
/**:
  ros__parameters:
    estimator: gct
    model: lingbot-map
    image_topics: [cam0/image_raw]
