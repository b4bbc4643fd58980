"""What a trained model needs to run: NumPy, OpenCV and ONNX Runtime."""
