"""From a call with arguments to a launch on a back end."""
