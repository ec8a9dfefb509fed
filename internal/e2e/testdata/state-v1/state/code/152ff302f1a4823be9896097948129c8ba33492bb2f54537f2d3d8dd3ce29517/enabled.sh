#!/bin/sh
echo enabled
