#!/bin/sh
echo declared
