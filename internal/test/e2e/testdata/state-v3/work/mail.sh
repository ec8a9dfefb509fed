#!/bin/sh
echo "sent to $TOOLGRADE_INPUT_TO"
