"""Where data comes from: public sets, generated ones and the user's own code."""
