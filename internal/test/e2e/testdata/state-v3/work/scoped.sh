#!/bin/sh
echo "ran $TOOLGRADE_INPUT_VERB"
