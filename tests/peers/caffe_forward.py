"""Prints what OpenCV's Caffe reader computes with the network and the input in a folder."""

import json
import sys

import cv2
import numpy as np

folder = sys.argv[1]
net = cv2.dnn.readNetFromCaffe(f"{folder}/net.prototxt", f"{folder}/net.caffemodel")
net.setInput(np.ascontiguousarray(np.load(f"{folder}/input.npy")))
print(json.dumps(net.forward().tolist()))
