"""Does a skill move the coder's hidden state toward a slow behaviour, and does that move cause slow code?"""
