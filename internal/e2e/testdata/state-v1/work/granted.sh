#!/bin/sh
echo granted
