#!/bin/sh
# An nsys that prints the file "answer" beside its link, whatever it is asked.
exec cat "$(dirname "$0")/answer"
