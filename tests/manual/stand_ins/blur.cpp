namespace img {
void blur(int n, const float *in, float *out) {
    for (int i = 0; i < n; i++) out[i] = 0.5f * in[i];
}
}
